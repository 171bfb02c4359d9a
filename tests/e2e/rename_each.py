"""Renames each file of two directories as it is listed, and the third while it is listed."""
import os

for directory in ("few", "many"):
    count = 0
    for entry in os.scandir(directory):
        os.rename(entry.path, entry.path + ".old")
        count += 1
    print(count)

count = 0
for entry in os.scandir("moving"):
    if count == 0:
        os.rename("moving", "moved")
    count += 1
print(count)
