site_name: qdsl
site_dir: build/site
use_directory_urls: false # so that the site opens from disk
exclude_docs: |
  /site/*.py
  __pycache__/

nav:
  - Home: index.md
  - Getting started:
      - tutorial.md
      - examples.md
  - Writing a model:
      - language.md
      - logic.md
      - labels.md
  - Understanding the QUBO:
      - guarantees.md
      - derivation.md
      - precision.md
  - Solving:
      - solving.md
      - samplers.md
      - measuring.md
      - clustering.md
  - Other tools:
      - interop.md
      - lp.md
      - files.md
  - Measurements:
      - benchmarks.md
      - suite.md
  - Internals:
      - architecture.md
      - pipeline.md
      - weights.md
      - algorithms.md
      - format.md
  - Look-up:
      - reference.md
      - glossary.md

# Under --strict, each of these fails the build.
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: readthedocs
  highlightjs: false # Pygments does it, with no script to fetch
  navigation_depth: 3
extra_css: [site/style.css, site/pygments.css]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      slugify: !!python/object/apply:pymdownx.slugs.slugify { kwds: { case: lower } } # as git hosts do

hooks: [docs/site/sources.py, docs/site/reference.py]
watch: [README.md, qdsl]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            extensions: [docs/site/reference.py]
            docstring_style: null
            filters: public
            group_by_category: false
            heading_level: 3
            line_length: 90
            members_order: [__all__, source]
            merge_init_into_class: true
            separate_signature: true
            show_if_no_docstring: true
            show_labels: false
            show_root_full_path: false
            show_root_toc_entry: false
            show_signature_annotations: true
            show_source: false
            signature_crossrefs: true
