Collections:
- Name: MCL
  Paper: {Title: Multi-class Classification without Multi-class Labels}
  README: configs/mcl/README.md
Models:
- Name: mcl_cifar10
  In Collection: MCL
  Config: configs/mcl/cifar10.py
  Metadata: {Method: MCL}
  Results:
  - Dataset: CIFAR10
    Task: Novel Class Discovery
    Source: published
    Metrics: {aware/unlabelled_train/acc: 70.9, agnostic/known_test/acc: 81.4, agnostic/novel_test/acc: 64.8, agnostic/all_test/acc: 73.1}
- Name: mcl_cifar100_20
  In Collection: MCL
  Config: configs/mcl/cifar100_20.py
  Metadata: {Method: MCL}
  Results:
  - Dataset: CIFAR100-20
    Task: Novel Class Discovery
    Source: published
    Metrics: {aware/unlabelled_train/acc: 21.5, agnostic/known_test/acc: 18.2, agnostic/novel_test/acc: 18.0, agnostic/all_test/acc: 18.2}
- Name: mcl_imagenet_a
  In Collection: MCL
  Metadata: {Method: MCL}
  Results:
  - Dataset: ImageNet
    Task: Novel Class Discovery
    Source: published
    Metrics: {aware/unlabelled_train/acc: 74.4}
- Name: mcl_digits
  In Collection: MCL
  Config: configs/mcl/digits.py
  Metadata: {Method: MCL}
  Results:
  - Dataset: digits
    Task: Novel Class Discovery
    Source: measured
    Seed: 10
    Metrics: {aware/unlabelled_train/acc: 80.4, CPU seconds: 30}
  - Dataset: digits
    Task: Novel Class Discovery
    Source: measured
    Seed: 11
    Metrics: {aware/unlabelled_train/acc: 82.3, CPU seconds: 30}
  - Dataset: digits
    Task: Novel Class Discovery
    Source: measured
    Seed: 12
    Metrics: {aware/unlabelled_train/acc: 79.1, CPU seconds: 30}
