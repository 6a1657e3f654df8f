# A function that calls nothing keeps no frame pointer, which is what breaks the stacks.
$(LAB_BIN)/lab-mirage $(LAB_BIN)/lab-archiver: LAB_CFLAGS = -momit-leaf-frame-pointer
