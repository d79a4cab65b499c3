# Downloaded once into .downloads/ by torchvision, which checks the MD5 sums.
loader: torchvision
name: KMNIST
credit: KMNIST, by the Center for Open Data in the Humanities (CC BY-SA 4.0).
