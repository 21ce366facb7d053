scripts: []
