preset: table
finetune: {seeds: 5}
generate: false
