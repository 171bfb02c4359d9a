/* Ending a sandbox in which no command from outside has run for a while. */
#pragma once

/* 0 means never. */
void idle_set_timeout(unsigned seconds);

void idle_command_began(void);
void idle_command_ended(void);
