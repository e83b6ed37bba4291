Collections:
- Name: k-means
  Paper: {Title: Some Methods for Classification and Analysis of Multivariate Observations}
  README: configs/kmeans/README.md
Models:
- Name: kmeans_cifar10
  In Collection: k-means
  Config: configs/kmeans/cifar10.py
  Metadata: {Method: k-means}
  Results:
  - Dataset: CIFAR10
    Task: Novel Class Discovery
    Source: published
    Metrics: {aware/unlabelled_train/acc: 72.5}
- Name: kmeans_cifar100_20
  In Collection: k-means
  Config: configs/kmeans/cifar100_20.py
  Metadata: {Method: k-means}
  Results:
  - Dataset: CIFAR100-20
    Task: Novel Class Discovery
    Source: published
    Metrics: {aware/unlabelled_train/acc: 56.3}
- Name: kmeans_cifar100_50
  In Collection: k-means
  Config: configs/kmeans/cifar100_50.py
  Metadata: {Method: k-means}
  Results:
  - Dataset: CIFAR100-50
    Task: Novel Class Discovery
    Source: published
    Metrics: {aware/unlabelled_train/acc: 28.3}
- Name: kmeans_imagenet_a
  In Collection: k-means
  Config: configs/kmeans/imagenet_a.py
  Metadata: {Method: k-means}
  Results:
  - Dataset: ImageNet
    Task: Novel Class Discovery
    Source: published
    Metrics: {aware/unlabelled_train/acc: 71.9}
- Name: kmeans_digits
  In Collection: k-means
  Config: configs/kmeans/digits.py
  Metadata: {Method: k-means}
  Results:
  - Dataset: digits
    Task: Novel Class Discovery
    Source: measured
    Seed: 10
    Metrics: {aware/unlabelled_train/acc: 88.0, CPU seconds: 13}
  - Dataset: digits
    Task: Novel Class Discovery
    Source: measured
    Seed: 11
    Metrics: {aware/unlabelled_train/acc: 90.7, CPU seconds: 13}
  - Dataset: digits
    Task: Novel Class Discovery
    Source: measured
    Seed: 12
    Metrics: {aware/unlabelled_train/acc: 76.0, CPU seconds: 13}
- Name: kmeans_folders_dinov2
  In Collection: k-means
  Config: configs/kmeans/folders_dinov2.py
  Metadata: {Method: k-means}
  Results:
  - Dataset: cartons
    Task: Novel Class Discovery
    Source: measured
    Seed: 0
    Metrics: {aware/unlabelled_train/acc: 64.0, aware/unlabelled_train/nmi: 0.764, aware/novel_test/acc: 67.0, aware/known_test/acc: 96.0}
  - Dataset: cartons
    Task: Novel Class Discovery
    Source: measured
    Seed: 1
    Metrics: {aware/unlabelled_train/acc: 60.1, aware/unlabelled_train/nmi: 0.726, aware/novel_test/acc: 64.7, aware/known_test/acc: 96.4}
- Name: kmeans_cifar10_cpu
  In Collection: k-means
  Config: configs/kmeans/cifar10_cpu.py
  Metadata: {Method: k-means}
  Results:
  - Dataset: CIFAR10
    Task: Novel Class Discovery
    Source: measured
    Seed: 12
    Metrics: {aware/unlabelled_train/acc: 67.52, aware/unlabelled_train/nmi: 0.4292, aware/unlabelled_train/ari: 0.3854,
      aware/novel_test/acc: 66.96, aware/known_test/acc: 89.4}
  - Dataset: CIFAR10
    Task: Novel Class Discovery
    Source: measured
    Seed: 13
    Metrics: {aware/unlabelled_train/acc: 68.22, aware/unlabelled_train/nmi: 0.4323, aware/unlabelled_train/ari: 0.3899,
      aware/novel_test/acc: 67.78, aware/known_test/acc: 89.2}
