preset: table
data: {target: cnt, time: dteday, drop: [casual, registered]}
generate: false
