site_name: regretless
site_description: Learn to act from few samples, and know how far from optimal you are.
strict: true
use_directory_urls: false

theme:
  name: material
  font: false
  features: [navigation.sections, content.code.copy]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      slugify: !!python/object/apply:pymdownx.slugs.slugify { kwds: { case: lower } }

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            extensions: [docs/api_hook.py:FenceDoctests]
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            merge_init_into_class: true
            separate_signature: true
            members_order: source
            filters: ["!^_", "!^(saved_state|restore_state)$"]

hooks: [docs/api_hook.py]
exclude_docs: |
  *.py
  __pycache__/

nav:
  - Home: index.md
  - Tutorials:
      - tutorials/researcher.md
      - tutorials/engineer.md
      - tutorials/mdp.md
      - tutorials/river.md
      - tutorials/radio.md
  - Experiments:
      - guides/experiments.md
      - guides/notebooks.md
      - guides/cluster.md
  - Bandits:
      - guides/bandits.md
      - guides/ensemble.md
      - guides/live.md
      - guides/contextual.md
      - guides/serve.md
      - guides/replay.md
      - guides/spectrum.md
      - guides/changing-channels.md
  - MDPs:
      - guides/solving.md
      - guides/agents.md
      - guides/ddv.md
      - guides/environments.md
      - guides/rl-glue.md
  - Large MDPs:
      - guides/factored.md
      - guides/factored-learners.md
      - guides/rddl.md
      - guides/rddl-learning.md
      - guides/restless-bandits.md
      - guides/budget-planner.md
      - guides/river-planning.md
  - Your own code:
      - guides/adding-a-policy.md
      - guides/adding-an-agent.md
      - guides/adding-an-environment.md
      - architecture.md
  - Reference:
      - reference/api.md
      - reference/tables.md
      - reference/mdp-formats.md
      - reference/rddl-files.md
      - reference/sweeps.md
      - reference/service.md
      - reference/river-files.md
      - reference/river-model.md
      - reference/stored-formats.md
      - reference/saved-policies.md
      - reference/saved-agents.md
      - limits.md
  - Evidence:
      - results.md
      - methods.md
      - papers.md
