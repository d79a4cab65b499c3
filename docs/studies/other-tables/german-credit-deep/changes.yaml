preset: table-deep
finetune: {seeds: 5}
generate: false
