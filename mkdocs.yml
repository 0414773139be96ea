site_name: fairbank
use_directory_urls: false # so that site/index.html can be read without a server
hooks: [docs/site_pages.py]
exclude_docs: |
  *.py
  __pycache__/
watch: [README.md, src]

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false # the pages fetch nothing from elsewhere
  palette: { primary: blue grey, accent: teal }
  features: [navigation.sections, navigation.footer, content.code.copy]
extra_css: [site.css]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 2 }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: google
            docstring_section_style: list
            docstring_options: { warn_missing_types: false, returns_multiple_items: false }
            filters: ["!^_"]
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false

nav:
  - Overview: index.md
  - Getting started:
      - Tutorial: tutorial.md
      - Coming from difR: difr.md
  - Manual:
      - site.md
      - files.md
      - exports.md
      - settings.md
      - scale.md
      - checks.md
      - operation.md
      - reports.md
      - bank.md
      - drift.md
      - panel.md
      - planning.md
  - Statistics:
      - methods.md
      - causes.md
      - latent.md
      - results.md
      - validation.md
      - speed.md
      - glossary.md
      - references.md
  - Python reference:
      - fairbank: python/fairbank.md
      - fairbank.api: python/fairbank.api.md
      - fairbank.planning: python/fairbank.planning.md
      - fairbank.simulate: python/fairbank.simulate.md
