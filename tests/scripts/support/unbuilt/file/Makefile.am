if HAVE_LOCKS
flags = -DHAVE.LOCKS
endif

OCCBUILD = @OCCBUILD@ $(flags)

file.lib: filelib.tce
	$(OCCBUILD) --library file.lib --include filelib.inc filelib.tce
