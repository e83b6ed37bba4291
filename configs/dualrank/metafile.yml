Collections:
- Name: DualRank
  Paper: {Title: Novel Visual Category Discovery with Dual Ranking Statistics and Mutual Knowledge Distillation}
  README: configs/dualrank/README.md
Models:
- Name: dualrank_cifar10
  In Collection: DualRank
  Config: configs/dualrank/cifar10.py
  Metadata: {Method: DualRank}
  Results:
  - Dataset: CIFAR10
    Task: Novel Class Discovery
    Source: published
    Metrics: {aware/unlabelled_train/acc: 91.6}
- Name: dualrank_cifar100_20
  In Collection: DualRank
  Config: configs/dualrank/cifar100_20.py
  Metadata: {Method: DualRank}
  Results:
  - Dataset: CIFAR100-20
    Task: Novel Class Discovery
    Source: published
    Metrics: {aware/unlabelled_train/acc: 75.3}
- Name: dualrank_imagenet_a
  In Collection: DualRank
  Metadata: {Method: DualRank}
  Results:
  - Dataset: ImageNet
    Task: Novel Class Discovery
    Source: published
    Metrics: {aware/unlabelled_train/acc: 88.9}
- Name: dualrank_digits
  In Collection: DualRank
  Config: configs/dualrank/digits.py
  Metadata: {Method: DualRank}
  Results:
  - Dataset: digits
    Task: Novel Class Discovery
    Source: measured
    Seed: 10
    Metrics: {aware/unlabelled_train/acc: 90.7, CPU seconds: 38}
  - Dataset: digits
    Task: Novel Class Discovery
    Source: measured
    Seed: 11
    Metrics: {aware/unlabelled_train/acc: 88.0, CPU seconds: 38}
  - Dataset: digits
    Task: Novel Class Discovery
    Source: measured
    Seed: 12
    Metrics: {aware/unlabelled_train/acc: 81.3, CPU seconds: 38}
