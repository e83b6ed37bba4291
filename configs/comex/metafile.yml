Collections:
- Name: ComEx
  Paper: {Title: 'Divide and Conquer: Compositional Experts for Generalized Novel Class Discovery'}
  README: configs/comex/README.md
Models:
- Name: comex_cifar10
  In Collection: ComEx
  Config: configs/comex/cifar10.py
  Metadata: {Method: ComEx}
  Results:
  - Dataset: CIFAR10
    Task: Novel Class Discovery
    Source: published
    Metrics: {aware/unlabelled_train/acc: 93.6, agnostic/known_test/acc: 95.0, agnostic/novel_test/acc: 92.6, agnostic/all_test/acc: 93.8}
- Name: comex_cifar100_20
  In Collection: ComEx
  Config: configs/comex/cifar100_20.py
  Metadata: {Method: ComEx}
  Results:
  - Dataset: CIFAR100-20
    Task: Novel Class Discovery
    Source: published
    Metrics: {aware/unlabelled_train/acc: 85.7, agnostic/known_test/acc: 75.2, agnostic/novel_test/acc: 77.3, agnostic/all_test/acc: 75.6}
- Name: comex_cifar100_50
  In Collection: ComEx
  Config: configs/comex/cifar100_50.py
  Metadata: {Method: ComEx}
  Results:
  - Dataset: CIFAR100-50
    Task: Novel Class Discovery
    Source: published
    Metrics: {aware/unlabelled_train/acc: 53.4, agnostic/known_test/acc: 75.3, agnostic/novel_test/acc: 53.5, agnostic/all_test/acc: 64.4}
- Name: comex_imagenet_a
  In Collection: ComEx
  Config: configs/comex/imagenet_a.py
  Metadata: {Method: ComEx}
  Results:
  - Dataset: ImageNet
    Task: Novel Class Discovery
    Source: published
    Metrics: {aware/unlabelled_train/acc: 90.9}
- Name: comex_digits
  In Collection: ComEx
  Config: configs/comex/digits.py
  Metadata: {Method: ComEx}
  Results:
  - Dataset: digits
    Task: Novel Class Discovery
    Source: measured
    Seed: 10
    Metrics: {aware/unlabelled_train/acc: 86.9, CPU seconds: 44}
  - Dataset: digits
    Task: Novel Class Discovery
    Source: measured
    Seed: 11
    Metrics: {aware/unlabelled_train/acc: 86.9, CPU seconds: 44}
  - Dataset: digits
    Task: Novel Class Discovery
    Source: measured
    Seed: 12
    Metrics: {aware/unlabelled_train/acc: 91.8, CPU seconds: 44}
