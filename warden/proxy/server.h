/* The warden's main loop. */
#pragma once

/*
 * Gives each request on the channel a thread. Returns once the channel has closed and they have
 * finished, or have had a moment to send what the guest left behind.
 */
void warden_serve(int channel);
