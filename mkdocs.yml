site_name: umccm
theme: readthedocs
nav:
  - Start: index.md
  - Guides:
      - A first model: guides/first-model.md
      - Events over time: guides/events.md
      - Text: guides/text.md
      - Invented columns: guides/invented-columns.md
      - Column kinds: guides/column-kinds.md
      - Decisions: guides/decisions.md
      - A paper's comparison: guides/comparison.md
      - Prototypes, the sampler and ONNX: guides/more.md
  - Reference:
      - The command line: reference/cli.md
      - Tables and files: reference/files.md
      - Column kinds: reference/column-kinds.md
      - The classifier: reference/classifier.md
      - History and words: reference/history-and-words.md
      - Invented columns: reference/invented-columns.md
      - Decisions: reference/decisions.md
      - Prototypes: reference/prototypes.md
      - The sampler: reference/sampler.md
      - The model file: reference/model-file.md
      - ONNX: reference/onnx.md
      - The paper's method: reference/paper-method.md
      - Comparisons: reference/comparisons.md
      - The baselines: reference/baselines.md
      - API: reference/api.md
      - Glossary: reference/glossary.md
      - Benchmarks: reference/benchmarks.md
      - Benchmark figures: reference/figures.md
      - Figures on KEEL's sets: reference/keel.md
      - Figures of the paper's experiments: reference/paper-figures.md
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
