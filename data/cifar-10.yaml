# Downloaded once into .downloads/, as the binary edition (170 MB), and checked by its MD5 sum.
loader: torchvision
name: CIFAR10
credit: CIFAR-10, by Alex Krizhevsky, Vinod Nair and Geoffrey Hinton.
