site_name: backsolve
strict: true
theme:
  name: readthedocs
  highlightjs: false
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            show_root_heading: true
            show_source: false
            separate_signature: true
            merge_init_into_class: true
            members_order: source
            filters: ["!^_"]
nav:
  - index.md
  - fitting.md
  - inverting.md
  - trust.md
  - categories.md
  - networks.md
  - graphs.md
  - shapes.md
  - importing.md
  - keras.md
  - command-line.md
  - plots.md
  - dask.md
  - embedding.md
  - matlab.md
  - algorithms.md
  - papers.md
  - performance.md
  - architecture.md
  - reference.md
