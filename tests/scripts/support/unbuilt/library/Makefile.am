objects = \
	relay.tce

relay.lib: $(objects)
	$(OCCBUILD) --library relay.lib --include relay.inc $(objects)
