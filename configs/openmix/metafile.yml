Collections:
- Name: OpenMix
  Paper: {Title: 'OpenMix: Reviving Known Knowledge for Discovering Novel Visual Categories in an Open World'}
  README: configs/openmix/README.md
Models:
- Name: openmix_cifar10
  In Collection: OpenMix
  Config: configs/openmix/cifar10.py
  Metadata: {Method: OpenMix}
  Results:
  - Dataset: CIFAR10
    Task: Novel Class Discovery
    Source: published
    Metrics: {aware/unlabelled_train/acc: 95.3}
- Name: openmix_imagenet_a
  In Collection: OpenMix
  Metadata: {Method: OpenMix}
  Results:
  - Dataset: ImageNet
    Task: Novel Class Discovery
    Source: published
    Metrics: {aware/unlabelled_train/acc: 85.7}
- Name: openmix_digits
  In Collection: OpenMix
  Config: configs/openmix/digits.py
  Metadata: {Method: OpenMix}
  Results:
  - Dataset: digits
    Task: Novel Class Discovery
    Source: measured
    Seed: 10
    Metrics: {aware/unlabelled_train/acc: 82.3, CPU seconds: 22}
  - Dataset: digits
    Task: Novel Class Discovery
    Source: measured
    Seed: 11
    Metrics: {aware/unlabelled_train/acc: 82.2, CPU seconds: 22}
  - Dataset: digits
    Task: Novel Class Discovery
    Source: measured
    Seed: 12
    Metrics: {aware/unlabelled_train/acc: 78.7, CPU seconds: 22}
