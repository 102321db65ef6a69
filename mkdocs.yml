site_name: umccm
theme: readthedocs
nav:
  - Getting started: index.md
  - For practitioners: guides/first-model.md
  - What each column is for: reference/column-kinds.md
  - From a score to a decision: guides/decisions.md
  - Invented columns: guides/invented-columns.md
  - Events and their past: guides/events.md
  - Free text: guides/text.md
  - ONNX: reference/onnx.md
  - A model of a few rows: reference/prototypes.md
  - For researchers: reference/comparisons.md
  - The baselines: reference/baselines.md
  - The method: reference/classifier.md
  - The paper's experiments: reference/paper-method.md
  - Benchmarks: reference/benchmarks.md
  - The command line: reference/cli.md
  - Table files: reference/files.md
  - The model file: reference/model-file.md
  - Glossary: reference/glossary.md
  - API reference: reference/api.md
  - Contributing: contributing.md
validation:
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_options:
              warnings: false
            docstring_section_style: list
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            heading_level: 3
            filters: ["!^_"]
