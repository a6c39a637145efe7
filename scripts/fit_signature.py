"""Fits the signature by which preprocessing tells people apart.

python scripts/fit_signature.py DATASET -o signature.safetensors

DATASET needs named speakers with many clips each, and its cache. Only its train split is read.
"""

import argparse
from pathlib import Path

from emoanim import tensors
from emoanim.corpus import labelling, ledger
from emoanim.labellers import signature
from emoanim.labellers.fitting.signature import fit, untrained


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("-o", "--output", type=Path, required=True)
    args = parser.parse_args()
    segments = [s for s in ledger.kept_segments(args.dataset) if s.split == "train"]
    subjects = [labelling.speaker_of(segment) for segment in segments]
    model = untrained(subjects)
    clips = [signature.features(subject, model) for subject in subjects]
    model |= fit(clips, [segment.speaker for segment in segments])
    args.output.write_bytes(
        tensors.pack(model, signature.SignatureHeader(signature.FORMAT_VERSION))
    )


if __name__ == "__main__":
    main()
