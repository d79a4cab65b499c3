# Downloaded once into .downloads/ by torchvision, which checks the MD5 sums.
loader: torchvision
name: MNIST
credit: MNIST, by LeCun, Cortes and Burges.
