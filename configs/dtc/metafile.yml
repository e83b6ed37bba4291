Collections:
- Name: DTC
  Paper: {Title: Learning to Discover Novel Visual Categories via Deep Transfer Clustering}
  README: configs/dtc/README.md
Models:
- Name: dtc_cifar10
  In Collection: DTC
  Config: configs/dtc/cifar10.py
  Metadata: {Method: DTC}
  Results:
  - Dataset: CIFAR10
    Task: Novel Class Discovery
    Source: published
    Metrics: {aware/unlabelled_train/acc: 88.7, agnostic/known_test/acc: 58.7, agnostic/novel_test/acc: 78.6, agnostic/all_test/acc: 68.7}
- Name: dtc_cifar100_20
  In Collection: DTC
  Config: configs/dtc/cifar100_20.py
  Metadata: {Method: DTC}
  Results:
  - Dataset: CIFAR100-20
    Task: Novel Class Discovery
    Source: published
    Metrics: {aware/unlabelled_train/acc: 67.3, agnostic/known_test/acc: 47.6, agnostic/novel_test/acc: 49.1, agnostic/all_test/acc: 47.9}
- Name: dtc_cifar100_50
  In Collection: DTC
  Config: configs/dtc/cifar100_50.py
  Metadata: {Method: DTC}
  Results:
  - Dataset: CIFAR100-50
    Task: Novel Class Discovery
    Source: published
    Metrics: {aware/unlabelled_train/acc: 35.9, agnostic/known_test/acc: 30.2, agnostic/novel_test/acc: 34.7, agnostic/all_test/acc: 32.5}
- Name: dtc_imagenet_a
  In Collection: DTC
  Config: configs/dtc/imagenet_a.py
  Metadata: {Method: DTC}
  Results:
  - Dataset: ImageNet
    Task: Novel Class Discovery
    Source: published
    Metrics: {aware/unlabelled_train/acc: 78.3}
- Name: dtc_digits
  In Collection: DTC
  Config: configs/dtc/digits.py
  Metadata: {Method: DTC}
  Results:
  - Dataset: digits
    Task: Novel Class Discovery
    Source: measured
    Seed: 10
    Metrics: {aware/unlabelled_train/acc: 95.8, CPU seconds: 20}
  - Dataset: digits
    Task: Novel Class Discovery
    Source: measured
    Seed: 11
    Metrics: {aware/unlabelled_train/acc: 94.0, CPU seconds: 20}
  - Dataset: digits
    Task: Novel Class Discovery
    Source: measured
    Seed: 12
    Metrics: {aware/unlabelled_train/acc: 85.1, CPU seconds: 20}
