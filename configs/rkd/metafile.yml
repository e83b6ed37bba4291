Collections:
- Name: rKD
  Paper: {Title: Class-relation Knowledge Distillation for Novel Class Discovery}
  README: configs/rkd/README.md
Models:
- Name: rkd_cifar100_20
  In Collection: rKD
  Config: configs/rkd/cifar100_20.py
  Metadata: {Method: rKD}
  Results:
  - Dataset: CIFAR100-20
    Task: Novel Class Discovery
    Source: published
    Metrics: {aware/unlabelled_train/acc: 91.2}
- Name: rkd_cifar100_50
  In Collection: rKD
  Config: configs/rkd/cifar100_50.py
  Metadata: {Method: rKD}
  Results:
  - Dataset: CIFAR100-50
    Task: Novel Class Discovery
    Source: published
    Metrics: {aware/unlabelled_train/acc: 65.3}
- Name: rkd_digits
  In Collection: rKD
  Config: configs/rkd/digits.py
  Metadata: {Method: rKD}
  Results:
  - Dataset: digits
    Task: Novel Class Discovery
    Source: measured
    Seed: 10
    Metrics: {aware/unlabelled_train/acc: 90.3, CPU seconds: 24}
  - Dataset: digits
    Task: Novel Class Discovery
    Source: measured
    Seed: 11
    Metrics: {aware/unlabelled_train/acc: 83.7, CPU seconds: 24}
  - Dataset: digits
    Task: Novel Class Discovery
    Source: measured
    Seed: 12
    Metrics: {aware/unlabelled_train/acc: 93.0, CPU seconds: 24}
- Name: rkd_digits_iic
  In Collection: rKD
  Config: configs/rkd/digits_iic.py
  Metadata: {Method: rKD + IIC}
  Results:
  - Dataset: digits
    Task: Novel Class Discovery
    Source: measured
    Seed: 10
    Metrics: {aware/unlabelled_train/acc: 91.2, CPU seconds: 27}
  - Dataset: digits
    Task: Novel Class Discovery
    Source: measured
    Seed: 11
    Metrics: {aware/unlabelled_train/acc: 92.2, CPU seconds: 27}
  - Dataset: digits
    Task: Novel Class Discovery
    Source: measured
    Seed: 12
    Metrics: {aware/unlabelled_train/acc: 92.8, CPU seconds: 27}
