"""paxcast"""
