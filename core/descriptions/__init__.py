"""What files say about their pictures: captions, titles, keywords, ratings, creators and dates."""
