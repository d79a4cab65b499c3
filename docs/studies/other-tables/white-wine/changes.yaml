preset: table
data: {task: regress}
finetune: {seeds: 5}
generate: false
