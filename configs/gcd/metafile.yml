Collections:
- Name: GCD
  Paper: {Title: Generalized Category Discovery}
  README: configs/gcd/README.md
Models:
- Name: gcd_cifar10
  In Collection: GCD
  Config: configs/gcd/cifar10.py
  Metadata: {Method: GCD}
  Results:
  - Dataset: CIFAR10
    Task: Generalized Category Discovery
    Source: published
    Metrics: {generalised/all/acc: 91.5, generalised/old/acc: 97.9, generalised/new/acc: 88.2}
- Name: gcd_cifar100_20
  In Collection: GCD
  Config: configs/gcd/cifar100_20.py
  Metadata: {Method: GCD}
  Results:
  - Dataset: CIFAR100-20
    Task: Generalized Category Discovery
    Source: published
    Metrics: {generalised/all/acc: 73.0, generalised/old/acc: 76.2, generalised/new/acc: 66.5}
- Name: gcd_cub
  In Collection: GCD
  Config: configs/gcd/cub.py
  Metadata: {Method: GCD}
  Results:
  - Dataset: CUB
    Task: Generalized Category Discovery
    Source: published
    Metrics: {generalised/all/acc: 51.3, generalised/old/acc: 56.6, generalised/new/acc: 48.7}
- Name: gcd_cars
  In Collection: GCD
  Config: configs/gcd/cars.py
  Metadata: {Method: GCD}
  Results:
  - Dataset: Cars
    Task: Generalized Category Discovery
    Source: published
    Metrics: {generalised/all/acc: 39.0, generalised/old/acc: 57.6, generalised/new/acc: 29.9}
- Name: gcd_aircraft
  In Collection: GCD
  Config: configs/gcd/aircraft.py
  Metadata: {Method: GCD}
  Results:
  - Dataset: Aircraft
    Task: Generalized Category Discovery
    Source: published
    Metrics: {generalised/all/acc: 45.0, generalised/old/acc: 41.1, generalised/new/acc: 46.9}
- Name: gcd_pets
  In Collection: GCD
  Config: configs/gcd/pets.py
  Metadata: {Method: GCD}
  Results:
  - Dataset: Pets
    Task: Generalized Category Discovery
    Source: published
    Metrics: {generalised/all/acc: 80.2, generalised/old/acc: 85.1, generalised/new/acc: 77.6}
- Name: gcd_digits
  In Collection: GCD
  Config: configs/gcd/digits.py
  Metadata: {Method: GCD}
  Results:
  - Dataset: digits
    Task: Generalized Category Discovery
    Source: measured
    Seed: 10
    Metrics: {generalised/all/acc: 91.0, generalised/old/acc: 95.0, generalised/new/acc: 89.0, CPU seconds: 101, Mean All without training: 84.8}
  - Dataset: digits
    Task: Generalized Category Discovery
    Source: measured
    Seed: 11
    Metrics: {generalised/all/acc: 90.9, generalised/old/acc: 94.7, generalised/new/acc: 89.0, CPU seconds: 101, Mean All without training: 84.8}
  - Dataset: digits
    Task: Generalized Category Discovery
    Source: measured
    Seed: 12
    Metrics: {generalised/all/acc: 89.6, generalised/old/acc: 93.9, generalised/new/acc: 87.5, CPU seconds: 101, Mean All without training: 84.8}
