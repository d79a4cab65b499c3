preset: table-deep
data: {task: regress}
finetune: {seeds: 5}
generate: false
