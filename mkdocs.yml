site_name: robustkernel
site_description: Kernel classification and regression for noisy labels and many views
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections, navigation.footer]

nav:
  - Getting started: index.md
  - Guides:
      - Tables: tables.md
      - Noisy labels: noisy-labels.md
      - Reviewing labels: review.md
      - Amounts: amounts.md
      - Several annotators: annotators.md
      - Which columns matter: columns.md
      - Views: views.md
      - Missing and swapped assays: assays.md
      - The command line: command-line.md
      - How good is the model?: evaluation.md
      - Plots and reports: plots.md
      - Scale: scale.md
      - From CatBoost, SVC, MKLpy or cleanlab: migrating.md
      - Troubleshooting: troubleshooting.md
  - Reference:
      - API: api.md
      - Data files: files.md
      - Model files: model-files.md
      - Architecture: architecture.md
  - Mathematics:
      - The RCH loss and its solver: mathematics/rch.md
      - Multiple kernel learning: mathematics/mkl.md
      - Selection and the audit: mathematics/selection.md
      - Column weights and explanations: mathematics/metric.md
      - Annotators and their consensus: mathematics/crowd.md
      - Amounts: mathematics/amounts.md
      - Bounds: mathematics/bounds.md
  - Benchmarks:
      - Method: benchmarks/index.md
      - Speed: benchmarks/speed.md
      - Real tables: benchmarks/real-tables.md
      - Noisy labels: benchmarks/noise.md
      - Counting wrong labels: benchmarks/wrong-labels.md
      - Wrong labels in text: benchmarks/text.md
      - Reviewing labels: benchmarks/review.md
      - Several annotators: benchmarks/crowd.md
      - Probabilities: benchmarks/calibration.md
      - Noisy labels with views: benchmarks/multiview.md
      - Amounts: benchmarks/amounts.md
      - The RCH loss: benchmarks/rch.md
      - Multiple kernel learning: benchmarks/mkl.md
      - Scale: benchmarks/scale.md
      - Hard shapes: benchmarks/hard.md

exclude_docs: |
  *.py
  __pycache__/
  /benchmarks/tables/

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

hooks: [docs/mathml.py]

markdown_extensions:
  - admonition
  - pymdownx.arithmatex: { generic: true }
  - pymdownx.highlight
  - pymdownx.snippets:
      base_path: !relative $config_dir
      check_paths: true
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 3 }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_section_style: list
            filters: ["!^_"]
            heading_level: 3
            inherited_members: true
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
