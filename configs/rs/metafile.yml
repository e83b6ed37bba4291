Collections:
- Name: RS
  Paper: {Title: Automatically Discovering and Learning New Visual Categories with Ranking Statistics}
  README: configs/rs/README.md
Models:
- Name: rs_cifar10
  In Collection: RS
  Config: configs/rs/cifar10.py
  Metadata: {Method: RS}
  Results:
  - Dataset: CIFAR10
    Task: Novel Class Discovery
    Source: published
    Metrics: {aware/unlabelled_train/acc: 90.4}
- Name: rs_cifar100_20
  In Collection: RS
  Config: configs/rs/cifar100_20.py
  Metadata: {Method: RS}
  Results:
  - Dataset: CIFAR100-20
    Task: Novel Class Discovery
    Source: published
    Metrics: {aware/unlabelled_train/acc: 73.2}
- Name: rs_cifar100_50
  In Collection: RS
  Config: configs/rs/cifar100_50.py
  Metadata: {Method: RS}
  Results:
  - Dataset: CIFAR100-50
    Task: Novel Class Discovery
    Source: published
    Metrics: {aware/unlabelled_train/acc: 39.2}
- Name: rs_imagenet_a
  In Collection: RS
  Config: configs/rs/imagenet_a.py
  Metadata: {Method: RS}
  Results:
  - Dataset: ImageNet
    Task: Novel Class Discovery
    Source: published
    Metrics: {aware/unlabelled_train/acc: 82.5}
- Name: rs_cifar10_plus
  In Collection: RS
  Config: configs/rs/cifar10_plus.py
  Metadata: {Method: RS+}
  Results:
  - Dataset: CIFAR10
    Task: Novel Class Discovery
    Source: published
    Metrics: {aware/unlabelled_train/acc: 91.7, agnostic/known_test/acc: 90.6, agnostic/novel_test/acc: 88.8, agnostic/all_test/acc: 89.7}
- Name: rs_cifar100_20_plus
  In Collection: RS
  Config: configs/rs/cifar100_20_plus.py
  Metadata: {Method: RS+}
  Results:
  - Dataset: CIFAR100-20
    Task: Novel Class Discovery
    Source: published
    Metrics: {aware/unlabelled_train/acc: 75.2, agnostic/known_test/acc: 71.2, agnostic/novel_test/acc: 56.8, agnostic/all_test/acc: 68.3}
- Name: rs_cifar100_50_plus
  In Collection: RS
  Config: configs/rs/cifar100_50_plus.py
  Metadata: {Method: RS+}
  Results:
  - Dataset: CIFAR100-50
    Task: Novel Class Discovery
    Source: published
    Metrics: {aware/unlabelled_train/acc: 44.1, agnostic/known_test/acc: 69.7, agnostic/novel_test/acc: 40.9, agnostic/all_test/acc: 55.3}
- Name: rs_imagenet_a_plus
  In Collection: RS
  Metadata: {Method: RS+}
  Results:
  - Dataset: ImageNet
    Task: Novel Class Discovery
    Source: published
    Metrics: {aware/unlabelled_train/acc: 82.5}
- Name: rs_digits
  In Collection: RS
  Config: configs/rs/digits.py
  Metadata: {Method: RS}
  Results:
  - Dataset: digits
    Task: Novel Class Discovery
    Source: measured
    Seed: 10
    Metrics: {aware/unlabelled_train/acc: 92.8, CPU seconds: 28}
  - Dataset: digits
    Task: Novel Class Discovery
    Source: measured
    Seed: 11
    Metrics: {aware/unlabelled_train/acc: 86.6, CPU seconds: 28}
  - Dataset: digits
    Task: Novel Class Discovery
    Source: measured
    Seed: 12
    Metrics: {aware/unlabelled_train/acc: 83.7, CPU seconds: 28}
- Name: rs_digits_plus
  In Collection: RS
  Config: configs/rs/digits_plus.py
  Metadata: {Method: RS+}
  Results:
  - Dataset: digits
    Task: Novel Class Discovery
    Source: measured
    Seed: 10
    Metrics: {aware/unlabelled_train/acc: 88.2, CPU seconds: 28}
  - Dataset: digits
    Task: Novel Class Discovery
    Source: measured
    Seed: 11
    Metrics: {aware/unlabelled_train/acc: 94.2, CPU seconds: 28}
  - Dataset: digits
    Task: Novel Class Discovery
    Source: measured
    Seed: 12
    Metrics: {aware/unlabelled_train/acc: 71.4, CPU seconds: 28}
