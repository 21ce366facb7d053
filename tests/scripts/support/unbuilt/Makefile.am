SUBDIRS = library file
