site_name: DBN pipeline
use_directory_urls: false  # so that the built site also opens from disk
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]
nav:
  - Start: index.md
  - Tutorial: tutorial.md
  - How to:
      - A table: own-data.md
      - Images: images.md
      - Documents: documents.md
      - Ratings: ratings.md
      - Spins: quantum.md
      - Experiments and MLflow: experiments.md
      - Code of your own: extending.md
      - Faults and scale: scale.md
  - Reference:
      - Params and presets: params.md
      - Data: data.md
      - Commands: commands.md
      - Python: python.md
      - API: api.md
      - Architecture: architecture.md
      - Changelog: changelog.md
  - Method and evidence:
      - Method: method.md
      - Results: results.md
      - Performance: performance.md
not_in_nav: studies/
exclude_docs: pages.py
validation: {anchors: warn, unrecognized_links: warn}
hooks: [docs/pages.py]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            filters: ["!^_"]
            inherited_members: true
            line_length: 72
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_labels: false
            show_root_heading: true
            show_source: false
markdown_extensions:
  - pymdownx.superfences
  - pymdownx.arithmatex: {generic: true}
extra_javascript: [https://cdn.jsdelivr.net/npm/mathjax@3/es5/tex-chtml.js]
