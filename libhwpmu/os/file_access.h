/* Giving a file the owner, group, mode, ACL and other extended attributes of another. */
#ifndef HWP_OS_FILE_ACCESS_H
#define HWP_OS_FILE_ACCESS_H

/* Fails unless all of them could be given. */
int hwp_file_copy_access(int from, int to);

#endif
