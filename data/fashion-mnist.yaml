# Downloaded once into .downloads/ by torchvision, which checks the MD5 sums.
loader: torchvision
name: FashionMNIST
credit: Fashion-MNIST, by Zalando Research.
