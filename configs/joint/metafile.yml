Collections:
- Name: Joint
  Paper: {Title: Joint Representation Learning and Novel Category Discovery on Single- and Multi-modal Data}
  README: configs/joint/README.md
Models:
- Name: joint_cifar10
  In Collection: Joint
  Config: configs/joint/cifar10.py
  Metadata: {Method: Joint}
  Results:
  - Dataset: CIFAR10
    Task: Novel Class Discovery
    Source: published
    Metrics: {aware/unlabelled_train/acc: 93.4}
- Name: joint_cifar100_20
  In Collection: Joint
  Config: configs/joint/cifar100_20.py
  Metadata: {Method: Joint}
  Results:
  - Dataset: CIFAR100-20
    Task: Novel Class Discovery
    Source: published
    Metrics: {aware/unlabelled_train/acc: 76.4}
- Name: joint_imagenet_a
  In Collection: Joint
  Metadata: {Method: Joint}
  Results:
  - Dataset: ImageNet
    Task: Novel Class Discovery
    Source: published
    Metrics: {aware/unlabelled_train/acc: 86.7}
- Name: joint_digits
  In Collection: Joint
  Config: configs/joint/digits.py
  Metadata: {Method: Joint}
  Results:
  - Dataset: digits
    Task: Novel Class Discovery
    Source: measured
    Seed: 10
    Metrics: {aware/unlabelled_train/acc: 84.4, CPU seconds: 29}
  - Dataset: digits
    Task: Novel Class Discovery
    Source: measured
    Seed: 11
    Metrics: {aware/unlabelled_train/acc: 92.3, CPU seconds: 29}
  - Dataset: digits
    Task: Novel Class Discovery
    Source: measured
    Seed: 12
    Metrics: {aware/unlabelled_train/acc: 86.6, CPU seconds: 29}
