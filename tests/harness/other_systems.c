// Preloaded into a program, this makes Linux behave as other systems do, each by a variable.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/inotify.h>

// $CCH_NFS: an exclusive lock needs a descriptor that is open for writing, and a shared one for reading. See flock(2).
int flock(int descriptor, int operation) {
  int mode = fcntl(descriptor, F_GETFL) & O_ACCMODE;
  if (getenv("CCH_NFS") && ((operation & LOCK_EX && mode == O_RDONLY) || (operation & LOCK_SH && mode == O_WRONLY))) {
    errno = EBADF;
    return -1;
  }
  return ((int (*)(int, int))dlsym(RTLD_NEXT, "flock"))(descriptor, operation);
}

// $CCH_QUIET_WRITES: a write to a file that stays open is not reported, as on macOS.
// $CCH_NO_EVENTS: no change in a folder is reported, as when another machine makes it.
int inotify_add_watch(int descriptor, const char *path, uint32_t mask) {
  mask = getenv("CCH_NO_EVENTS") ? IN_DELETE_SELF : getenv("CCH_QUIET_WRITES") ? mask & ~IN_MODIFY : mask;
  return ((int (*)(int, const char *, uint32_t))dlsym(RTLD_NEXT, "inotify_add_watch"))(descriptor, path, mask);
}
