Collections:
- Name: IIC
  Paper: {Title: Modeling Inter-Class and Intra-Class Constraints in Novel Class Discovery}
  README: configs/iic/README.md
Models:
- Name: iic_cifar10
  In Collection: IIC
  Config: configs/iic/cifar10.py
  Metadata: {Method: IIC}
  Results:
  - Dataset: CIFAR10
    Task: Novel Class Discovery
    Source: published
    Metrics: {aware/unlabelled_train/acc: 99.1, agnostic/known_test/acc: 96.0, agnostic/novel_test/acc: 97.2, agnostic/all_test/acc: 96.6}
  - Dataset: CIFAR10
    Task: Novel Class Discovery
    Source: published ablation
    Metrics: {aware/unlabelled_train/acc: 99.11, aware/unlabelled_train/nmi: 0.9657, aware/unlabelled_train/ari: 0.978}
- Name: iic_cifar100_20
  In Collection: IIC
  Config: configs/iic/cifar100_20.py
  Metadata: {Method: IIC}
  Results:
  - Dataset: CIFAR100-20
    Task: Novel Class Discovery
    Source: published
    Metrics: {aware/unlabelled_train/acc: 92.4, agnostic/known_test/acc: 75.9, agnostic/novel_test/acc: 78.4, agnostic/all_test/acc: 77.2}
  - Dataset: CIFAR100-20
    Task: Novel Class Discovery
    Source: published ablation
    Metrics: {aware/unlabelled_train/acc: 92.48, aware/unlabelled_train/nmi: 0.8727, aware/unlabelled_train/ari: 0.8508}
- Name: iic_cifar100_50
  In Collection: IIC
  Config: configs/iic/cifar100_50.py
  Metadata: {Method: IIC}
  Results:
  - Dataset: CIFAR100-50
    Task: Novel Class Discovery
    Source: published
    Metrics: {aware/unlabelled_train/acc: 65.8, agnostic/known_test/acc: 75.1, agnostic/novel_test/acc: 61.0, agnostic/all_test/acc: 68.1}
  - Dataset: CIFAR100-50
    Task: Novel Class Discovery
    Source: published ablation
    Metrics: {aware/unlabelled_train/acc: 65.85, aware/unlabelled_train/nmi: 0.7106, aware/unlabelled_train/ari: 0.5238}
- Name: iic_imagenet_a
  In Collection: IIC
  Config: configs/iic/imagenet_a.py
  Metadata: {Method: IIC}
  Results:
  - Dataset: ImageNet
    Task: Novel Class Discovery
    Source: published
    Metrics: {aware/unlabelled_train/acc: 91.9}
- Name: iic_digits
  In Collection: IIC
  Config: configs/iic/digits.py
  Metadata: {Method: IIC}
  Results:
  - Dataset: digits
    Task: Novel Class Discovery
    Source: measured
    Seed: 10
    Metrics: {aware/unlabelled_train/acc: 97.8, CPU seconds: 60}
  - Dataset: digits
    Task: Novel Class Discovery
    Source: measured
    Seed: 11
    Metrics: {aware/unlabelled_train/acc: 99.0, CPU seconds: 60}
  - Dataset: digits
    Task: Novel Class Discovery
    Source: measured
    Seed: 12
    Metrics: {aware/unlabelled_train/acc: 98.1, CPU seconds: 60}
- Name: iic_folders_dinov2
  In Collection: IIC
  Config: configs/iic/folders_dinov2.py
  Metadata: {Method: IIC}
  Results:
  - Dataset: cartons
    Task: Novel Class Discovery
    Source: measured
    Seed: 0
    Metrics: {aware/unlabelled_train/acc: 69.9, aware/unlabelled_train/nmi: 0.754, aware/novel_test/acc: 68.3, aware/known_test/acc: 97.2,
      agnostic/all_test/acc: 80.3}
  - Dataset: cartons
    Task: Novel Class Discovery
    Source: measured
    Seed: 1
    Metrics: {aware/unlabelled_train/acc: 70.3, aware/unlabelled_train/nmi: 0.745, aware/novel_test/acc: 65.2, aware/known_test/acc: 95.6,
      agnostic/all_test/acc: 73.3}
- Name: iic_cifar10_cpu
  In Collection: IIC
  Config: configs/iic/cifar10_cpu.py
  Metadata: {Method: IIC}
  Results:
  - Dataset: CIFAR10
    Task: Novel Class Discovery
    Source: measured
    Seed: 12
    Metrics: {aware/unlabelled_train/acc: 90.11, aware/unlabelled_train/nmi: 0.7715, aware/unlabelled_train/ari: 0.7778,
      aware/novel_test/acc: 89.78, aware/known_test/acc: 90.04, agnostic/all_test/acc: 81.58}
  - Dataset: CIFAR10
    Task: Novel Class Discovery
    Source: measured
    Seed: 13
    Metrics: {aware/unlabelled_train/acc: 90.34, aware/unlabelled_train/nmi: 0.7728, aware/unlabelled_train/ari: 0.7825,
      aware/novel_test/acc: 90.08, aware/known_test/acc: 89.64, agnostic/all_test/acc: 81.89}
- Name: iic_digits_generalised
  In Collection: IIC
  Config: configs/iic/digits_generalised.py
  Metadata: {Method: IIC}
  Results:
  - Dataset: digits
    Task: Generalized Category Discovery
    Source: measured
    Seed: 10
    Metrics: {generalised/all/acc: 92.2, generalised/old/acc: 98.9, generalised/new/acc: 88.9}
  - Dataset: digits
    Task: Generalized Category Discovery
    Source: measured
    Seed: 11
    Metrics: {generalised/all/acc: 91.1, generalised/old/acc: 98.6, generalised/new/acc: 87.3}
  - Dataset: digits
    Task: Generalized Category Discovery
    Source: measured
    Seed: 12
    Metrics: {generalised/all/acc: 91.7, generalised/old/acc: 98.1, generalised/new/acc: 88.6}
