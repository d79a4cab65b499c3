data: {labels: 200}
