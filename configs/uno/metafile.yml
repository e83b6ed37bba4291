Collections:
- Name: UNO
  Paper: {Title: A Unified Objective for Novel Class Discovery}
  README: configs/uno/README.md
Models:
- Name: uno_cifar10_v1
  In Collection: UNO
  Config: configs/uno/cifar10_v1.py
  Metadata: {Method: UNO v1}
  Results:
  - Dataset: CIFAR10
    Task: Novel Class Discovery
    Source: published
    Metrics: {aware/unlabelled_train/acc: 96.1, agnostic/known_test/acc: 93.5, agnostic/novel_test/acc: 93.3, agnostic/all_test/acc: 93.4}
- Name: uno_cifar100_20_v1
  In Collection: UNO
  Config: configs/uno/cifar100_20_v1.py
  Metadata: {Method: UNO v1}
  Results:
  - Dataset: CIFAR100-20
    Task: Novel Class Discovery
    Source: published
    Metrics: {aware/unlabelled_train/acc: 85.0, agnostic/known_test/acc: 73.2, agnostic/novel_test/acc: 73.1, agnostic/all_test/acc: 73.2}
- Name: uno_cifar100_50_v1
  In Collection: UNO
  Config: configs/uno/cifar100_50_v1.py
  Metadata: {Method: UNO v1}
  Results:
  - Dataset: CIFAR100-50
    Task: Novel Class Discovery
    Source: published
    Metrics: {aware/unlabelled_train/acc: 52.9, agnostic/known_test/acc: 71.5, agnostic/novel_test/acc: 50.7, agnostic/all_test/acc: 61.1}
- Name: uno_imagenet_a_v1
  In Collection: UNO
  Config: configs/uno/imagenet_a_v1.py
  Metadata: {Method: UNO v1}
  Results:
  - Dataset: ImageNet
    Task: Novel Class Discovery
    Source: published
    Metrics: {aware/unlabelled_train/acc: 90.6}
- Name: uno_cifar10
  In Collection: UNO
  Config: configs/uno/cifar10.py
  Metadata: {Method: UNO v2}
  Results:
  - Dataset: CIFAR10
    Task: Novel Class Discovery
    Source: published
    Metrics: {aware/unlabelled_train/acc: 93.3}
  - Dataset: CIFAR10
    Task: Novel Class Discovery
    Source: published ablation
    Metrics: {aware/unlabelled_train/acc: 93.25, aware/unlabelled_train/nmi: 0.8717, aware/unlabelled_train/ari: 0.8565}
- Name: uno_cifar100_20
  In Collection: UNO
  Config: configs/uno/cifar100_20.py
  Metadata: {Method: UNO v2}
  Results:
  - Dataset: CIFAR100-20
    Task: Novel Class Discovery
    Source: published
    Metrics: {aware/unlabelled_train/acc: 90.5}
  - Dataset: CIFAR100-20
    Task: Novel Class Discovery
    Source: published ablation
    Metrics: {aware/unlabelled_train/acc: 90.54, aware/unlabelled_train/nmi: 0.8475, aware/unlabelled_train/ari: 0.8123}
- Name: uno_cifar100_50
  In Collection: UNO
  Config: configs/uno/cifar100_50.py
  Metadata: {Method: UNO v2}
  Results:
  - Dataset: CIFAR100-50
    Task: Novel Class Discovery
    Source: published
    Metrics: {aware/unlabelled_train/acc: 62.3}
  - Dataset: CIFAR100-50
    Task: Novel Class Discovery
    Source: published ablation
    Metrics: {aware/unlabelled_train/acc: 62.27, aware/unlabelled_train/nmi: 0.6781, aware/unlabelled_train/ari: 0.4688}
- Name: uno_imagenet_a
  In Collection: UNO
  Config: configs/uno/imagenet_a.py
  Metadata: {Method: UNO v2}
  Results:
  - Dataset: ImageNet
    Task: Novel Class Discovery
    Source: published
    Metrics: {aware/unlabelled_train/acc: 90.7}
- Name: uno_digits
  In Collection: UNO
  Config: configs/uno/digits.py
  Metadata: {Method: UNO v2}
  Results:
  - Dataset: digits
    Task: Novel Class Discovery
    Source: measured
    Seed: 10
    Metrics: {aware/unlabelled_train/acc: 95.5, CPU seconds: 55}
  - Dataset: digits
    Task: Novel Class Discovery
    Source: measured
    Seed: 11
    Metrics: {aware/unlabelled_train/acc: 96.9, CPU seconds: 55}
  - Dataset: digits
    Task: Novel Class Discovery
    Source: measured
    Seed: 12
    Metrics: {aware/unlabelled_train/acc: 96.2, CPU seconds: 55}
- Name: uno_digits_v1
  In Collection: UNO
  Config: configs/uno/digits_v1.py
  Metadata: {Method: UNO v1}
  Results:
  - Dataset: digits
    Task: Novel Class Discovery
    Source: measured
    Seed: 10
    Metrics: {aware/unlabelled_train/acc: 90.8, CPU seconds: 25}
  - Dataset: digits
    Task: Novel Class Discovery
    Source: measured
    Seed: 11
    Metrics: {aware/unlabelled_train/acc: 83.6, CPU seconds: 25}
  - Dataset: digits
    Task: Novel Class Discovery
    Source: measured
    Seed: 12
    Metrics: {aware/unlabelled_train/acc: 90.1, CPU seconds: 25}
- Name: uno_folders_dinov2
  In Collection: UNO
  Config: configs/uno/folders_dinov2.py
  Metadata: {Method: UNO v2}
  Results:
  - Dataset: cartons
    Task: Novel Class Discovery
    Source: measured
    Seed: 0
    Metrics: {aware/unlabelled_train/acc: 70.3, aware/unlabelled_train/nmi: 0.764, aware/novel_test/acc: 70.1, aware/known_test/acc: 97.2,
      agnostic/all_test/acc: 80.7}
  - Dataset: cartons
    Task: Novel Class Discovery
    Source: measured
    Seed: 1
    Metrics: {aware/unlabelled_train/acc: 69.9, aware/unlabelled_train/nmi: 0.748, aware/novel_test/acc: 64.3, aware/known_test/acc: 95.6,
      agnostic/all_test/acc: 72.7}
- Name: uno_cifar10_cpu
  In Collection: UNO
  Config: configs/uno/cifar10_cpu.py
  Metadata: {Method: UNO v2}
  Results:
  - Dataset: CIFAR10
    Task: Novel Class Discovery
    Source: measured
    Seed: 12
    Metrics: {aware/unlabelled_train/acc: 89.37, aware/unlabelled_train/nmi: 0.7704, aware/unlabelled_train/ari: 0.7601,
      aware/novel_test/acc: 88.98, aware/known_test/acc: 90.36, agnostic/all_test/acc: 81.13}
  - Dataset: CIFAR10
    Task: Novel Class Discovery
    Source: measured
    Seed: 13
    Metrics: {aware/unlabelled_train/acc: 89.48, aware/unlabelled_train/nmi: 0.7691, aware/unlabelled_train/ari: 0.7626,
      aware/novel_test/acc: 89.08, aware/known_test/acc: 89.94, agnostic/all_test/acc: 81.32}
- Name: uno_digits_generalised
  In Collection: UNO
  Config: configs/uno/digits_generalised.py
  Metadata: {Method: UNO v2}
  Results:
  - Dataset: digits
    Task: Generalized Category Discovery
    Source: measured
    Seed: 10
    Metrics: {generalised/all/acc: 90.8, generalised/old/acc: 99.4, generalised/new/acc: 86.5}
  - Dataset: digits
    Task: Generalized Category Discovery
    Source: measured
    Seed: 11
    Metrics: {generalised/all/acc: 89.4, generalised/old/acc: 99.4, generalised/new/acc: 84.4}
  - Dataset: digits
    Task: Generalized Category Discovery
    Source: measured
    Seed: 12
    Metrics: {generalised/all/acc: 90.4, generalised/old/acc: 99.7, generalised/new/acc: 85.7}
