# Downloaded once into .downloads/ (14 MB), and checked by its SHA-256 sum. Headers are left out.
loader: sklearn
name: 20Newsgroups
credit: 20 Newsgroups, collected by Ken Lang and split by date by Jason Rennie.
