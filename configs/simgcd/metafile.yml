Collections:
- Name: SimGCD
  Paper: {Title: 'Parametric Classification for Generalized Category Discovery: A Baseline Study'}
  README: configs/simgcd/README.md
Models:
- Name: simgcd_cifar10
  In Collection: SimGCD
  Config: configs/simgcd/cifar10.py
  Metadata: {Method: SimGCD}
  Results:
  - Dataset: CIFAR10
    Task: Generalized Category Discovery
    Source: published
    Metrics: {generalised/all/acc: 97.1, generalised/old/acc: 95.1, generalised/new/acc: 98.1}
- Name: simgcd_cifar100_20
  In Collection: SimGCD
  Config: configs/simgcd/cifar100_20.py
  Metadata: {Method: SimGCD}
  Results:
  - Dataset: CIFAR100-20
    Task: Generalized Category Discovery
    Source: published
    Metrics: {generalised/all/acc: 80.1, generalised/old/acc: 81.2, generalised/new/acc: 77.8}
- Name: simgcd_cub
  In Collection: SimGCD
  Config: configs/simgcd/cub.py
  Metadata: {Method: SimGCD}
  Results:
  - Dataset: CUB
    Task: Generalized Category Discovery
    Source: published
    Metrics: {generalised/all/acc: 60.3, generalised/old/acc: 65.6, generalised/new/acc: 57.7}
- Name: simgcd_cars
  In Collection: SimGCD
  Config: configs/simgcd/cars.py
  Metadata: {Method: SimGCD}
  Results:
  - Dataset: Cars
    Task: Generalized Category Discovery
    Source: published
    Metrics: {generalised/all/acc: 53.8, generalised/old/acc: 71.9, generalised/new/acc: 45.0}
- Name: simgcd_aircraft
  In Collection: SimGCD
  Config: configs/simgcd/aircraft.py
  Metadata: {Method: SimGCD}
  Results:
  - Dataset: Aircraft
    Task: Generalized Category Discovery
    Source: published
    Metrics: {generalised/all/acc: 54.2, generalised/old/acc: 59.1, generalised/new/acc: 51.8}
- Name: simgcd_pets
  In Collection: SimGCD
  Config: configs/simgcd/pets.py
  Metadata: {Method: SimGCD}
  Results:
  - Dataset: Pets
    Task: Generalized Category Discovery
    Source: published
    Metrics: {generalised/all/acc: 91.7, generalised/old/acc: 83.6, generalised/new/acc: 96.0}
- Name: simgcd_digits
  In Collection: SimGCD
  Config: configs/simgcd/digits.py
  Metadata: {Method: SimGCD}
  Results:
  - Dataset: digits
    Task: Generalized Category Discovery
    Source: measured
    Seed: 10
    Metrics: {generalised/all/acc: 93.7, generalised/old/acc: 99.4, generalised/new/acc: 90.8, Mean All without training: 24.5}
  - Dataset: digits
    Task: Generalized Category Discovery
    Source: measured
    Seed: 11
    Metrics: {generalised/all/acc: 94.1, generalised/old/acc: 99.4, generalised/new/acc: 91.4, Mean All without training: 24.5}
  - Dataset: digits
    Task: Generalized Category Discovery
    Source: measured
    Seed: 12
    Metrics: {generalised/all/acc: 93.3, generalised/old/acc: 99.7, generalised/new/acc: 90.1, Mean All without training: 24.5}
- Name: simgcd_digits_iic
  In Collection: SimGCD
  Config: configs/simgcd/digits_iic.py
  Metadata: {Method: SimGCD + IIC}
  Results:
  - Dataset: digits
    Task: Generalized Category Discovery
    Source: measured
    Seed: 10
    Metrics: {generalised/all/acc: 94.0, generalised/old/acc: 98.9, generalised/new/acc: 91.5}
  - Dataset: digits
    Task: Generalized Category Discovery
    Source: measured
    Seed: 11
    Metrics: {generalised/all/acc: 86.9, generalised/old/acc: 98.9, generalised/new/acc: 80.9}
  - Dataset: digits
    Task: Generalized Category Discovery
    Source: measured
    Seed: 12
    Metrics: {generalised/all/acc: 93.2, generalised/old/acc: 100.0, generalised/new/acc: 89.8}
- Name: simgcd_folders_dinov2
  In Collection: SimGCD
  Config: configs/simgcd/folders_dinov2.py
  Metadata: {Method: SimGCD}
  Results:
  - Dataset: cartons
    Task: Generalized Category Discovery
    Source: measured
    Seed: 0
    Metrics: {generalised/all/acc: 63.6, generalised/old/acc: 97.2, generalised/new/acc: 46.5, CPU minutes: 22}
