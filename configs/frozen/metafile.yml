Collections:
- {Name: Frozen, README: configs/frozen/README.md}
Models:
- Name: frozen_folders_dinov2
  In Collection: Frozen
  Config: configs/frozen/folders_dinov2.py
  Metadata: {Method: ClassDiscoverer}
  Results:
  - Dataset: cartons
    Task: Generalized Category Discovery
    Source: measured
    Seed: 0
    Metrics: {generalised/all/acc: 84.7, generalised/old/acc: 98.6, generalised/new/acc: 77.6, CPU minutes: 3}
  - Dataset: cartons
    Task: Generalized Category Discovery
    Source: measured
    Seed: 0
    Variant: on the class token
    Metrics: {generalised/all/acc: 63.8, generalised/old/acc: 85.5, generalised/new/acc: 52.8, CPU minutes: 3}
