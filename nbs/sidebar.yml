website:
  sidebar:
    contents:
      - text: First verdict
        href: index.ipynb
      - section: Tutorials
        contents:
          - tutorials/your_data.ipynb
          - tutorials/new_generator.ipynb
          - tutorials/signal_leak.ipynb
          - tutorials/evaluating.ipynb
          - tutorials/own_method.ipynb
      - guide.md
      - results.md
      - text: Glossary
        href: ui/glossary.ipynb
      - section: Methods
        contents: [tiles.ipynb, proto.ipynb, aim.ipynb]
      - section: Baselines
        contents: baselines/*
      - section: Data
        contents: data/*
      - section: Encoders
        contents: encoders/*
      - section: Signal leak
        contents: leak/*
      - section: Heads
        contents: heads/*
      - section: Core
        contents: core/*
      - section: Evaluation
        contents: evaluation/*
      - section: Plots, widgets and reports
        contents: ui/*
      - section: Command line
        contents: [cli.ipynb, commands/options.ipynb, commands/casework.ipynb, commands/research.ipynb]
      - section: Around the models
        contents:
          [bulk.ipynb, fetch.ipynb, export.ipynb, outputs.ipynb, registry.ipynb, metrics.ipynb, demo.ipynb, testing.ipynb, errors.ipynb]
      - developing.md
