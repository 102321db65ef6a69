site_name: umccm
theme: readthedocs
nav:
  - Getting started: index.md
  - For practitioners: practice.md
  - What each column is for: roles.md
  - From a score to a decision: decisions.md
  - Invented columns: formulas.md
  - Events and their past: events.md
  - Free text: text.md
  - ONNX: onnx.md
  - A model of a few rows: prototypes.md
  - For researchers: research.md
  - The baselines: baselines.md
  - The method: method.md
  - The paper's experiments: paper.md
  - Benchmarks: benchmarks.md
  - The command line: cli.md
  - Table files: files.md
  - The model file: model-file.md
  - Glossary: glossary.md
  - API reference: api.md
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
