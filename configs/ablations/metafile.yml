Collections:
- Name: Ablations of IIC
  Paper: {Title: Modeling Inter-Class and Intra-Class Constraints in Novel Class Discovery}
  README: configs/ablations/README.md
Models:
- Name: ablations_cifar10_mse
  In Collection: Ablations of IIC
  Config: configs/ablations/cifar10_mse.py
  Metadata: {Method: UNO v2 + intra-class MSE}
  Results:
  - Dataset: CIFAR10
    Task: Novel Class Discovery
    Source: published ablation
    Metrics: {aware/unlabelled_train/acc: 93.11}
- Name: ablations_cifar100_20_mse
  In Collection: Ablations of IIC
  Config: configs/ablations/cifar100_20_mse.py
  Metadata: {Method: UNO v2 + intra-class MSE}
  Results:
  - Dataset: CIFAR100-20
    Task: Novel Class Discovery
    Source: published ablation
    Metrics: {aware/unlabelled_train/acc: 90.96}
- Name: ablations_cifar100_50_mse
  In Collection: Ablations of IIC
  Config: configs/ablations/cifar100_50_mse.py
  Metadata: {Method: UNO v2 + intra-class MSE}
  Results:
  - Dataset: CIFAR100-50
    Task: Novel Class Discovery
    Source: published ablation
    Metrics: {aware/unlabelled_train/acc: 62.47}
- Name: ablations_cifar10_intra
  In Collection: Ablations of IIC
  Config: configs/ablations/cifar10_intra.py
  Metadata: {Method: UNO v2 + intra-class sKLD}
  Results:
  - Dataset: CIFAR10
    Task: Novel Class Discovery
    Source: published ablation
    Metrics: {aware/unlabelled_train/acc: 93.6, aware/unlabelled_train/nmi: 0.8753, aware/unlabelled_train/ari: 0.8624}
- Name: ablations_cifar100_20_intra
  In Collection: Ablations of IIC
  Config: configs/ablations/cifar100_20_intra.py
  Metadata: {Method: UNO v2 + intra-class sKLD}
  Results:
  - Dataset: CIFAR100-20
    Task: Novel Class Discovery
    Source: published ablation
    Metrics: {aware/unlabelled_train/acc: 91.13, aware/unlabelled_train/nmi: 0.8506, aware/unlabelled_train/ari: 0.8193}
- Name: ablations_cifar100_50_intra
  In Collection: Ablations of IIC
  Config: configs/ablations/cifar100_50_intra.py
  Metadata: {Method: UNO v2 + intra-class sKLD}
  Results:
  - Dataset: CIFAR100-50
    Task: Novel Class Discovery
    Source: published ablation
    Metrics: {aware/unlabelled_train/acc: 63.35, aware/unlabelled_train/nmi: 0.68, aware/unlabelled_train/ari: 0.4729}
- Name: ablations_cifar10_inter
  In Collection: Ablations of IIC
  Config: configs/ablations/cifar10_inter.py
  Metadata: {Method: UNO v2 + inter-class sKLD}
  Results:
  - Dataset: CIFAR10
    Task: Novel Class Discovery
    Source: published ablation
    Metrics: {aware/unlabelled_train/acc: 99.07, aware/unlabelled_train/nmi: 0.9644, aware/unlabelled_train/ari: 0.977}
- Name: ablations_cifar100_20_inter
  In Collection: Ablations of IIC
  Config: configs/ablations/cifar100_20_inter.py
  Metadata: {Method: UNO v2 + inter-class sKLD}
  Results:
  - Dataset: CIFAR100-20
    Task: Novel Class Discovery
    Source: published ablation
    Metrics: {aware/unlabelled_train/acc: 92.17, aware/unlabelled_train/nmi: 0.8695, aware/unlabelled_train/ari: 0.8448}
- Name: ablations_cifar100_50_inter
  In Collection: Ablations of IIC
  Config: configs/ablations/cifar100_50_inter.py
  Metadata: {Method: UNO v2 + inter-class sKLD}
  Results:
  - Dataset: CIFAR100-50
    Task: Novel Class Discovery
    Source: published ablation
    Metrics: {aware/unlabelled_train/acc: 64.31, aware/unlabelled_train/nmi: 0.7046, aware/unlabelled_train/ari: 0.5102}
- Name: ablations_cifar10_convnet
  In Collection: Ablations of IIC
  Config: configs/ablations/cifar10_convnet.py
  Metadata: {Method: ConvNet}
  Results:
  - Dataset: small backbones
    Task: Novel Class Discovery
    Source: measured
    Seed: 1
    Variant: UNO
    Metrics: {aware/unlabelled_train/acc: 53.13}
  - Dataset: small backbones
    Task: Novel Class Discovery
    Source: measured
    Seed: 2
    Variant: UNO
    Metrics: {aware/unlabelled_train/acc: 54.21}
  - Dataset: small backbones
    Task: Novel Class Discovery
    Source: measured
    Seed: 3
    Variant: UNO
    Metrics: {aware/unlabelled_train/acc: 55.92}
  - Dataset: small backbones
    Task: Novel Class Discovery
    Source: measured
    Seed: 1
    Variant: IIC
    Metrics: {aware/unlabelled_train/acc: 52.69}
  - Dataset: small backbones
    Task: Novel Class Discovery
    Source: measured
    Seed: 2
    Variant: IIC
    Metrics: {aware/unlabelled_train/acc: 53.58}
  - Dataset: small backbones
    Task: Novel Class Discovery
    Source: measured
    Seed: 3
    Variant: IIC
    Metrics: {aware/unlabelled_train/acc: 55.48}
- Name: ablations_cifar10_resnet
  In Collection: Ablations of IIC
  Config: configs/ablations/cifar10_resnet.py
  Metadata: {Method: ResNet}
  Results:
  - Dataset: small backbones
    Task: Novel Class Discovery
    Source: measured
    Seed: 1
    Variant: UNO
    Metrics: {aware/unlabelled_train/acc: 50.77}
  - Dataset: small backbones
    Task: Novel Class Discovery
    Source: measured
    Seed: 2
    Variant: UNO
    Metrics: {aware/unlabelled_train/acc: 49.13}
  - Dataset: small backbones
    Task: Novel Class Discovery
    Source: measured
    Seed: 3
    Variant: UNO
    Metrics: {aware/unlabelled_train/acc: 48.21}
  - Dataset: small backbones
    Task: Novel Class Discovery
    Source: measured
    Seed: 1
    Variant: IIC
    Metrics: {aware/unlabelled_train/acc: 50.69}
  - Dataset: small backbones
    Task: Novel Class Discovery
    Source: measured
    Seed: 2
    Variant: IIC
    Metrics: {aware/unlabelled_train/acc: 49.14}
  - Dataset: small backbones
    Task: Novel Class Discovery
    Source: measured
    Seed: 3
    Variant: IIC
    Metrics: {aware/unlabelled_train/acc: 48.99}
- Name: ablations_cifar10_vit
  In Collection: Ablations of IIC
  Config: configs/ablations/cifar10_vit.py
  Metadata: {Method: ViT}
  Results:
  - Dataset: small backbones
    Task: Novel Class Discovery
    Source: measured
    Seed: 1
    Variant: UNO
    Metrics: {aware/unlabelled_train/acc: 43.63}
  - Dataset: small backbones
    Task: Novel Class Discovery
    Source: measured
    Seed: 2
    Variant: UNO
    Metrics: {aware/unlabelled_train/acc: 42.74}
  - Dataset: small backbones
    Task: Novel Class Discovery
    Source: measured
    Seed: 3
    Variant: UNO
    Metrics: {aware/unlabelled_train/acc: 45.99}
  - Dataset: small backbones
    Task: Novel Class Discovery
    Source: measured
    Seed: 1
    Variant: IIC
    Metrics: {aware/unlabelled_train/acc: 43.46}
  - Dataset: small backbones
    Task: Novel Class Discovery
    Source: measured
    Seed: 2
    Variant: IIC
    Metrics: {aware/unlabelled_train/acc: 42.71}
  - Dataset: small backbones
    Task: Novel Class Discovery
    Source: measured
    Seed: 3
    Variant: IIC
    Metrics: {aware/unlabelled_train/acc: 45.15}
- Name: ablations_cifar10_ramp
  In Collection: Ablations of IIC
  Config: configs/ablations/cifar10_ramp.py
  Metadata: {Method: ConvNet on all images}
  Results:
  - Dataset: small backbones
    Task: Novel Class Discovery
    Source: measured
    Seed: 1
    Variant: UNO
    Metrics: {aware/unlabelled_train/acc: 69.8}
  - Dataset: small backbones
    Task: Novel Class Discovery
    Source: measured
    Seed: 2
    Variant: UNO
    Metrics: {aware/unlabelled_train/acc: 70.8}
  - Dataset: small backbones
    Task: Novel Class Discovery
    Source: measured
    Seed: 1
    Variant: IIC
    Metrics: {aware/unlabelled_train/acc: 72.3}
  - Dataset: small backbones
    Task: Novel Class Discovery
    Source: measured
    Seed: 2
    Variant: IIC
    Metrics: {aware/unlabelled_train/acc: 72.1}
  - Dataset: small backbones
    Task: Novel Class Discovery
    Source: measured
    Seed: 1
    Variant: IIC with a constant α
    Metrics: {aware/unlabelled_train/acc: 56.7}
  - Dataset: small backbones
    Task: Novel Class Discovery
    Source: measured
    Seed: 2
    Variant: IIC with a constant α
    Metrics: {aware/unlabelled_train/acc: 58.7}
