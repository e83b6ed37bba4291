Collections:
- Name: NCL
  Paper: {Title: Neighborhood Contrastive Learning for Novel Class Discovery}
  README: configs/ncl/README.md
Models:
- Name: ncl_cifar10
  In Collection: NCL
  Config: configs/ncl/cifar10.py
  Metadata: {Method: NCL}
  Results:
  - Dataset: CIFAR10
    Task: Novel Class Discovery
    Source: published
    Metrics: {aware/unlabelled_train/acc: 93.4}
- Name: ncl_cifar100_20
  In Collection: NCL
  Config: configs/ncl/cifar100_20.py
  Metadata: {Method: NCL}
  Results:
  - Dataset: CIFAR100-20
    Task: Novel Class Discovery
    Source: published
    Metrics: {aware/unlabelled_train/acc: 86.6}
- Name: ncl_imagenet_a
  In Collection: NCL
  Config: configs/ncl/imagenet_a.py
  Metadata: {Method: NCL}
  Results:
  - Dataset: ImageNet
    Task: Novel Class Discovery
    Source: published
    Metrics: {aware/unlabelled_train/acc: 90.7}
- Name: ncl_digits
  In Collection: NCL
  Config: configs/ncl/digits.py
  Metadata: {Method: NCL}
  Results:
  - Dataset: digits
    Task: Novel Class Discovery
    Source: measured
    Seed: 10
    Metrics: {aware/unlabelled_train/acc: 97.2, CPU seconds: 29}
  - Dataset: digits
    Task: Novel Class Discovery
    Source: measured
    Seed: 11
    Metrics: {aware/unlabelled_train/acc: 96.7, CPU seconds: 29}
  - Dataset: digits
    Task: Novel Class Discovery
    Source: measured
    Seed: 12
    Metrics: {aware/unlabelled_train/acc: 98.6, CPU seconds: 29}
