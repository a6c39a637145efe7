# Model-authored sentences, each under the emotion that a host would say it with.
# `fit_text_emotions.py` learns and chooses on `train`, and only reports on `test`.
train:
  happy: |
    Hello everyone, and welcome to the show!
    Good morning, it's lovely to see you again.
    We won the championship!
    I'm so glad that you could come.
    Congratulations on your new job!
    Thank you so much, you've made my day.
    Well done, that's exactly right!
    This is the best cake I have ever tasted.
    Good news, your refund has been approved!
    I can't wait for the holidays.
    You're going to love this one.
    What a beautiful day it is!
    My daughter passed her exams, and I'm so proud of her.
    Have a wonderful weekend, and see you soon!
    This deal is fantastic, so grab it while you can!
    We had such fun at the beach.
    Happy birthday, my friend!
    It's a pleasure to help you.
    I finally got the flat that I wanted.
    Great job, keep it up!
    That's hilarious, I couldn't stop laughing.
    I love you all, thanks for your support.
    It feels so soft and comfortable, I adore it.
    Hooray, we did it!
    大家好，欢迎来到我的频道！
    太好了，我们终于成功了！
    今天真是开心的一天。
    恭喜你考上了理想的大学！
    谢谢大家的支持，爱你们哦！
    这款面霜真的超级好用，我特别喜欢。
    好消息，全场半价，还送礼品！
    宝宝们，福利来啦，快来抢吧！
    你答对了，真棒！
    祝您生活愉快，万事如意！
    很高兴为您服务。
    一家人团聚在一起，真幸福。
    这个味道太香了，好吃极了！
    哈哈，你可真逗。
    新年快乐，恭喜发财！
    我好期待明天的旅行。
    这个价格实在太划算了！
    我升职加薪啦！
    穿上它又显瘦又好看，绝对值得入手。
    亲爱的朋友们，晚上好呀！
    见到你真好。
    感谢您的好评，欢迎下次光临！
  sad: |
    I'm so sorry for your loss.
    My dog died last night.
    Unfortunately, we can't replace the item.
    I miss her every single day.
    We lost the match, and the season is over.
    I apologise for the trouble that we have caused you.
    Nobody came to my party.
    It breaks my heart to say goodbye.
    I failed the exam again.
    Sadly, the shop will close for good next week.
    I feel so lonely these days.
    She left, and she isn't coming back.
    I wish I had told him while there was still time.
    I'm afraid that your application was not successful.
    The flood destroyed their home and killed three people.
    He sat alone and cried.
    All that work was for nothing.
    I lost my job, and I don't know how to go on.
    What a pity that you have to leave so soon.
    I'm sorry to hear that you've been ill.
    我真的很难过。
    奶奶去年冬天去世了。
    很遗憾，这款商品已经卖完了。
    对不起，是我们的工作没有做好。
    给您带来不便，我们深表歉意。
    我们分手了，心里空落落的。
    我好想家，好想爸爸妈妈。
    努力了这么久，还是失败了。
    没有人理解我。
    他再也不会回来了。
    想到这里，我忍不住哭了。
    唉，太可惜了。
    这次事故让许多家庭失去了亲人。
    真舍不得和大家说再见。
    我对自己很失望。
    不好意思，让您久等了，实在抱歉。
    一个人过节，挺孤单的。
    要是当初多陪陪她就好了。
  angry: |
    Get out of my house!
    How dare you speak to me like that!
    This is completely unacceptable.
    I've told you a hundred times, and you never listen!
    You lied to me, and I won't forgive you.
    Shut up and leave me alone.
    I want my money back right now!
    I'm sick and tired of your excuses.
    Who gave you the right to touch my things?
    They cheated us, and they will pay for it.
    I am absolutely furious.
    Stop wasting my time!
    It's all your fault!
    What the hell is wrong with you?
    This is the worst service ever, and I'm going to complain.
    Don't you ever do that again.
    I hate you!
    It's outrageous that they got away with it.
    你给我闭嘴！
    气死我了！
    你们这是什么态度？
    太过分了，简直欺人太甚！
    凭什么扣我的工资？
    我受够了，别再来烦我！
    这些黑心商家就是骗子！
    你怎么又迟到了，说了多少遍了！
    马上退钱，不然我就投诉你们！
    谁让你动我的东西的？
    我绝对不会放过他。
    滚，我不想再看见你！
    都怪你，把事情全搞砸了！
    你还有完没完？
    这种行为实在令人愤怒。
    少废话，你必须给我一个交代！
  surprised: |
    Wow, I never expected that!
    What? You're getting married?
    No way, is that really true?
    I can't believe my eyes!
    Wait, you did all this by yourself?
    Oh my goodness, look at the size of it!
    You're kidding, it only costs a dollar?
    Whoa, where did that come from?
    It turned out that he was the owner all along!
    Really? I had no idea!
    Who would have thought it?
    That's astonishing.
    You're here already?
    To my amazement, the box was empty.
    Seriously, she's ninety years old?
    天哪，这是真的吗？
    哇，居然这么大！
    什么？他竟然辞职了？
    真没想到会在这里碰见你！
    不会吧，这么快就到了？
    太不可思议了！
    你猜怎么着，里面竟然是空的！
    我简直不敢相信自己的耳朵。
    啊？原来是你呀！
    这个结果让所有人大吃一惊。
    我的天，一下子涨了十倍？
    你居然会说法语？
    万万没想到，冠军是个孩子。
  fearful: |
    I'm scared, please don't leave me here.
    Someone is following me.
    Help, the house is on fire!
    What if the plane crashes?
    I heard footsteps in the dark, and I froze.
    I'm really worried about the operation.
    Please don't hurt me.
    Watch out, there's a snake!
    My hands are shaking, I'm so nervous.
    Run, it's coming for us!
    I'm terrified of heights.
    She still isn't home, and something terrible may have happened.
    Oh no, the brakes aren't working!
    That place gives me the creeps.
    我好害怕。
    救命啊，快来人！
    外面好像有人，我不敢出去。
    万一被发现了可怎么办？
    吓死我了！
    别过来，求你别伤害我！
    我很担心他会出事。
    地震了，快跑！
    马上要上台了，我紧张得直发抖。
    这里又黑又阴森，太恐怖了。
    小心，那里很危险！
    一想到明天的手术，我就心慌。
  disgusted: |
    Ugh, that's disgusting.
    This milk smells rotten.
    There's a hair in my soup, yuck!
    The toilet was filthy.
    It makes me want to throw up.
    Ew, get that slimy thing away from me.
    The kitchen was crawling with cockroaches.
    His behaviour is revolting.
    That tastes absolutely vile.
    Gross, he never washes his socks.
    The bread is covered in mould.
    真恶心！
    这是什么味儿，臭死了。
    菜里有只虫子，我都快吐了。
    房间脏得没法下脚。
    咦，黏糊糊的，快拿开。
    这东西太难吃了。
    他那副嘴脸真让人反胃。
    肉都馊了，还长了毛。
    随地吐痰，太不讲卫生了。
    满地都是垃圾和苍蝇。
  confused: |
    I don't understand what you mean.
    Hmm, that doesn't make any sense.
    Sorry, could you explain that again? I'm lost.
    Why on earth would it do that?
    I'm not sure which one is right.
    Huh, where did I put my keys?
    These instructions are so confusing.
    That's odd, the numbers don't add up.
    I have no clue how this works.
    So is it on Monday or not? I'm puzzled.
    What is that supposed to mean?
    我不太明白你的意思。
    奇怪，怎么会这样呢？
    这到底是怎么回事？
    我越听越糊涂了。
    这道题我怎么也想不通。
    嗯？哪里不对劲呢？
    到底该选哪一个，我也搞不清楚。
    我没听懂，你在说什么？
    真让人摸不着头脑。
    刚才还在这儿，跑哪儿去了呢？
  neutral: |
    The meeting starts at nine.
    Please enter your order number.
    Today we will look at the past tense.
    Repeat after me.
    The bottle holds half a litre and is made of steel.
    Your parcel will arrive within three days.
    What is your name?
    How do you say this word in English?
    Click on Settings, and then choose Account.
    The central bank left interest rates unchanged.
    Tomorrow will be cloudy, with light winds.
    Water boils at a hundred degrees.
    He opened the door and walked into the room.
    First, chop the onions and heat the oil.
    The train to London leaves from platform four.
    Let me check that for you.
    Do you have any other questions?
    It comes in black, white and blue.
    You can return it within seven days.
    She works at a hospital in the city.
    The company reported a fall in sales last quarter.
    Okay.
    Yes, that's the one.
    No, it isn't included.
    Now let's move on to the next part.
    Which size would you like?
    Don't add the sugar until the end.
    The novel was published in 1920.
    I usually take the bus to work.
    The word "angry" is an adjective.
    Why do leaves change colour in autumn?
    There are three reasons for this.
    The old man looked out of the window and said nothing.
    They followed the river until they reached the village.
    Police have closed the road while it is repaired.
    The price is twenty dollars, including tax.
    If the light turns red, restart the device.
    I think we should discuss it on Friday.
    We'll send you a confirmation by email.
    The cat is under the table.
    He likes to play football after school.
    The study compared two groups of patients.
    Can you tell me the time?
    Here is an example.
    One moment, please.
    But that was many years ago.
    You need to bring your passport.
    The team will play its next match on Saturday.
    Take one tablet twice a day.
    My name is Anna, and I teach maths.
    会议定在下午三点。
    请提供一下您的订单号。
    今天我们来学习第五课。
    这款杯子的容量是五百毫升。
    点击下方链接，选择颜色和尺码。
    您的快递预计后天送达。
    请问您贵姓？
    这个词是什么意思呢？我们来看一个例子。
    国家统计局发布了上半年的经济数据。
    明天多云转阴，最高气温二十度。
    先把水烧开，再放入面条。
    他推开门，走进了办公室。
    地铁二号线在这里换乘。
    我帮您查一下。
    还有其他问题吗？
    面料是纯棉的，可以机洗。
    七天之内可以退换。
    该公司去年的利润有所下降。
    好的。
    不是这个，是左边那个。
    接下来看第二个功能。
    您需要多大的尺寸？
    使用前不要撕掉保护膜。
    这座桥建于明朝。
    我平时坐公交车上班。
    为什么天空是蓝色的？
    主要有以下三个原因。
    有关部门正在制定新的管理办法。
    专家认为市场将保持稳定。
    原价一百九十九元。
    如果无法登录，请重置密码。
    我觉得可以下周再讨论。
    退款会原路返回您的账户。
    比赛将于本周六在上海举行。
    每天两次，每次一片。
    我叫小李，是一名老师。
    请稍等。
    不过那是很多年以前的事了。
    电池可以连续使用十个小时。
    这项技术已经应用于多个行业。
    警方正在调查此事。
    出门记得带身份证。
    他们沿着小路往山上走。
    政府将加大对企业的支持力度。
test:
  happy: |
    Hi there, thanks for joining us tonight!
    Our baby took her first steps today!
    Excellent, your pronunciation is getting better and better.
    I got the tickets, and they're in the front row!
    You'll be delighted with how light it is.
    Enjoy your trip!
    家人们，今天给你们带来一个大惊喜！
    我们班拿了第一名！
    这条裙子也太漂亮了吧！
    辛苦了，你做得非常出色。
    终于放假啦！
    祝你们新婚快乐！
  sad: |
    We regret that the concert has been cancelled.
    Grandpa doesn't recognise me any more.
    I'm very sorry that your parcel was damaged.
    The house feels so empty without the children.
    I let everyone down.
    They couldn't save him.
    非常抱歉，您的订单被耽误了。
    我养了十年的猫走丢了。
    最好的朋友要搬去外地了，我心里不是滋味。
    这么多年的心血全白费了。
    她的病治不好了。
    我又被拒绝了。
  angry: |
    Take your hands off my bag!
    You've charged me twice, and nobody even bothers to answer!
    I will not put up with this any longer.
    You idiot, look what you've done!
    Mind your own business.
    That referee is a disgrace!
    你竟敢骗我！
    别跟我找借口！
    大半夜的吵什么吵！
    拖了一个月还不发货，你们怎么做生意的？
    把钱还给我！
    真是岂有此理！
  surprised: |
    Hang on, you two are brothers?
    Good heavens, it's snowing in June!
    I never saw that coming.
    They built it in just one week?
    Wow, you've grown so tall!
    Is that really you?
    哇塞，这也行？
    他才八岁就上大学了？
    没想到你还记得我！
    真的假的？
    一觉醒来，粉丝居然多了一百万！
    哎呀，你怎么来了？
  fearful: |
    I think there's somebody in the cellar.
    The ice is cracking, don't move!
    I dread opening the test results.
    He's got a knife!
    Please, I don't want to die.
    I keep having nightmares about it.
    我不敢一个人走夜路。
    糟了，电梯在往下掉！
    孩子到现在还没消息，我快急疯了。
    那个声音让我毛骨悚然。
    狗追过来了，快救我！
    我怕我撑不过去。
  disgusted: |
    Yuck, there are maggots in the bin.
    The sheets were stained and stank of sweat.
    He picks his nose and eats it.
    That sauce is nauseating.
    What a foul smell!
    I can't even look at that greasy mess.
    厕所的味道熏得我想吐。
    碗上全是油污，脏死了。
    呸，这水怎么一股腥味。
    这种人真让人作呕。
    冰箱里的菜都烂了。
    他的脚太臭了。
  confused: |
    Wait, which button am I meant to press?
    I can't work out why it failed.
    You've lost me there.
    Strange, it was working a minute ago.
    How can both be true?
    I don't get the joke.
    这两个有什么区别，我分不清。
    他为什么要这么说呢，我不理解。
    咦，密码怎么不对了？
    说明书看得我一头雾水。
    你把我绕晕了。
    我们是不是走错路了？
  neutral: |
    The museum is open from ten until six.
    Put the verb at the end of the sentence.
    Your account number is printed on the card.
    It weighs about two kilograms.
    Where do you live?
    Parliament will vote on the bill next month.
    Press and hold the button for five seconds.
    She poured the tea and sat down.
    Would you like to pay by card?
    The offer runs until Sunday.
    I'll transfer you to a colleague.
    Bees live in colonies.
    Turn to page twelve.
    The flight takes four hours.
    We don't ship on public holidays.
    That depends on the model.
    Next, fold the paper in half.
    My brother is an engineer.
    本店的营业时间是早九点到晚九点。
    请跟我读一遍。
    发票会发到您的邮箱。
    一箱有二十四瓶。
    你是哪里人？
    新的规定从下个月开始实施。
    长按电源键三秒即可开机。
    她倒了一杯茶，坐了下来。
    您是用微信还是支付宝？
    活动到周日结束。
    我为您转接人工客服。
    熊猫主要吃竹子。
    请翻到第十二页。
    从北京到上海大约需要五个小时。
    节假日不发货。
    这要看具体的型号。
    然后把纸对折。
    我哥哥是工程师。
