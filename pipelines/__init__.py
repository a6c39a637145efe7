"""The Beam graph of preprocessing and its options. Import it as `emoanim.pipelines`."""
