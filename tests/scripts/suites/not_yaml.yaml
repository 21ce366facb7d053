scripts:
	- path: ../support/model.csp
