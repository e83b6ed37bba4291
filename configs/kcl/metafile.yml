Collections:
- Name: KCL
  Paper: {Title: Learning to Cluster in Order to Transfer Across Domains and Tasks}
  README: configs/kcl/README.md
Models:
- Name: kcl_cifar10
  In Collection: KCL
  Config: configs/kcl/cifar10.py
  Metadata: {Method: KCL}
  Results:
  - Dataset: CIFAR10
    Task: Novel Class Discovery
    Source: published
    Metrics: {aware/unlabelled_train/acc: 72.3, agnostic/known_test/acc: 79.4, agnostic/novel_test/acc: 60.1, agnostic/all_test/acc: 69.8}
- Name: kcl_cifar100_20
  In Collection: KCL
  Config: configs/kcl/cifar100_20.py
  Metadata: {Method: KCL}
  Results:
  - Dataset: CIFAR100-20
    Task: Novel Class Discovery
    Source: published
    Metrics: {aware/unlabelled_train/acc: 42.1, agnostic/known_test/acc: 23.4, agnostic/novel_test/acc: 29.4, agnostic/all_test/acc: 24.6}
- Name: kcl_imagenet_a
  In Collection: KCL
  Metadata: {Method: KCL}
  Results:
  - Dataset: ImageNet
    Task: Novel Class Discovery
    Source: published
    Metrics: {aware/unlabelled_train/acc: 73.8}
- Name: kcl_digits
  In Collection: KCL
  Config: configs/kcl/digits.py
  Metadata: {Method: KCL}
  Results:
  - Dataset: digits
    Task: Novel Class Discovery
    Source: measured
    Seed: 10
    Metrics: {aware/unlabelled_train/acc: 70.5, CPU seconds: 30}
  - Dataset: digits
    Task: Novel Class Discovery
    Source: measured
    Seed: 11
    Metrics: {aware/unlabelled_train/acc: 88.4, CPU seconds: 30}
  - Dataset: digits
    Task: Novel Class Discovery
    Source: measured
    Seed: 12
    Metrics: {aware/unlabelled_train/acc: 77.4, CPU seconds: 30}
