limits: 60
