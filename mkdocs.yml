# `make manual` copies the pages into build/manual, with the files that they link to.
site_name: emoanim
docs_dir: build/manual
site_dir: build/site
strict: true
use_directory_urls: false
theme: {name: readthedocs, highlightjs: false}  # Highlighting would load from another host.
validation: {omitted_files: warn, anchors: warn}
markdown_extensions: [pymdownx.superfences]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options: {filters: ["!^_"], show_source: false, show_root_heading: true, warnings: false}
nav:
  - README.md
  - docs/installing.md
  - Animate:
      - docs/animating.md
      - docs/spoken-text.md
      - docs/short-videos.md
      - docs/acting.md
      - docs/avatars.md
      - docs/formats.md
      - docs/other-programs.md
      - docs/serving.md
      - docs/studio.md
      - docs/live.md
      - docs/browser.md
  - Train:
      - docs/method.md
      - docs/preparing-data.md
      - docs/speakers.md
      - docs/labellers.md
      - docs/solver.md
      - docs/recogniser.md
      - docs/teaching.md
      - docs/training.md
      - docs/cluster.md
      - docs/learning-motion.md
      - docs/research.md
      - docs/evaluating.md
  - Look up:
      - docs/reference.md
      - docs/motion.md
      - docs/model-card.md
      - docs/benchmarks.md
      - docs/architecture.md
      - CHANGELOG.md
