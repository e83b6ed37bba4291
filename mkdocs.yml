site_name: mmncd
theme: readthedocs
hooks: [tools/site_pages.py]
watch: [README.md, CHANGELOG.md, configs, mmncd]

# The paths are the repository's, as tools/site_pages.py arranges.
nav:
  - Home: README.md
  - Starting: [docs/choosing.md, docs/concepts.md, docs/poor-results.md]
  - Sorting photos:
      - docs/inputs.md
      - docs/discover.md
      - docs/review.md
      - docs/tuning.md
      - docs/evaluate.md
      - docs/next-photos.md
  - Training: [docs/training.md, docs/data.md, docs/methods.md, docs/mmpretrain.md, docs/extending.md]
  - Looking up:
      - docs/results.md
      - docs/api.md
      - docs/components.md
      - docs/guarantees.md
      - docs/discover-method.md
      - docs/design.md
      - CHANGELOG.md
not_in_nav: /configs/

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            heading_level: 3
            members: false
            merge_init_into_class: true
            show_bases: false
            show_root_heading: true
            show_source: false
            docstring_section_style: list
            docstring_options: {returns_multiple_items: false, returns_named_value: false}
