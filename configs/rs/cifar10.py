_base_ = ["../_base_/data/cifar10.py", "../_base_/methods/rs.py"]

model = dict(views=["reflect"], consistency=5, ramp=0.25)
