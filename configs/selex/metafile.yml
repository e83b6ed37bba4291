Collections:
- Name: SelEx
  Paper: {Title: 'SelEx: Self-Expertise in Fine-Grained Generalized Category Discovery'}
  README: configs/selex/README.md
Models:
- Name: selex_cifar10
  In Collection: SelEx
  Config: configs/selex/cifar10.py
  Metadata: {Method: SelEx}
  Results:
  - Dataset: CIFAR10
    Task: Generalized Category Discovery
    Source: published
    Metrics: {generalised/all/acc: 96.5, generalised/old/acc: 96.6, generalised/new/acc: 96.5}
- Name: selex_cifar100_20
  In Collection: SelEx
  Config: configs/selex/cifar100_20.py
  Metadata: {Method: SelEx}
  Results:
  - Dataset: CIFAR100-20
    Task: Generalized Category Discovery
    Source: published
    Metrics: {generalised/all/acc: 81.9, generalised/old/acc: 82.9, generalised/new/acc: 79.9}
- Name: selex_cub
  In Collection: SelEx
  Config: configs/selex/cub.py
  Metadata: {Method: SelEx}
  Results:
  - Dataset: CUB
    Task: Generalized Category Discovery
    Source: published
    Metrics: {generalised/all/acc: 71.7, generalised/old/acc: 75.0, generalised/new/acc: 70.0}
- Name: selex_cars
  In Collection: SelEx
  Config: configs/selex/cars.py
  Metadata: {Method: SelEx}
  Results:
  - Dataset: Cars
    Task: Generalized Category Discovery
    Source: published
    Metrics: {generalised/all/acc: 58.9, generalised/old/acc: 77.9, generalised/new/acc: 49.7}
- Name: selex_aircraft
  In Collection: SelEx
  Config: configs/selex/aircraft.py
  Metadata: {Method: SelEx}
  Results:
  - Dataset: Aircraft
    Task: Generalized Category Discovery
    Source: published
    Metrics: {generalised/all/acc: 58.6, generalised/old/acc: 67.0, generalised/new/acc: 54.4}
- Name: selex_pets
  In Collection: SelEx
  Config: configs/selex/pets.py
  Metadata: {Method: SelEx}
  Results:
  - Dataset: Pets
    Task: Generalized Category Discovery
    Source: published
    Metrics: {generalised/all/acc: 92.4, generalised/old/acc: 91.5, generalised/new/acc: 92.9}
- Name: selex_digits
  In Collection: SelEx
  Config: configs/selex/digits.py
  Metadata: {Method: SelEx}
  Results:
  - Dataset: digits
    Task: Generalized Category Discovery
    Source: measured
    Seed: 10
    Metrics: {generalised/all/acc: 83.5, generalised/old/acc: 93.6, generalised/new/acc: 78.4, CPU seconds: 100, Mean All without training: 83.4}
  - Dataset: digits
    Task: Generalized Category Discovery
    Source: measured
    Seed: 11
    Metrics: {generalised/all/acc: 89.7, generalised/old/acc: 95.6, generalised/new/acc: 86.8, CPU seconds: 100, Mean All without training: 83.4}
  - Dataset: digits
    Task: Generalized Category Discovery
    Source: measured
    Seed: 12
    Metrics: {generalised/all/acc: 85.5, generalised/old/acc: 94.2, generalised/new/acc: 81.2, CPU seconds: 100, Mean All without training: 83.4}
- Name: selex_folders_dinov2
  In Collection: SelEx
  Config: configs/selex/folders_dinov2.py
  Metadata: {Method: SelEx}
  Results:
  - Dataset: cartons
    Task: Generalized Category Discovery
    Source: measured
    Seed: 0
    Metrics: {generalised/all/acc: 91.2, generalised/old/acc: 96.6, generalised/new/acc: 88.5, CPU minutes: 41}
