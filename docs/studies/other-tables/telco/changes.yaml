preset: table
